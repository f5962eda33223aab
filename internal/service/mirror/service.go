package mirror

type Service struct{}
