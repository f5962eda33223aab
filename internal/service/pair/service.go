package pair

type Service struct{}
