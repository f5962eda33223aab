package kafka

var txnAPIs = []api{}

var txnErrors = []errorMapping{}
