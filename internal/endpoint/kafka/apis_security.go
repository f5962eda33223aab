package kafka

var securityAPIs = []api{}

var securityErrors = []errorMapping{}
