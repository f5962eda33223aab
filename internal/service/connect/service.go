package connect

type Service struct{}
