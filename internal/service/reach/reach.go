package reach

type Policy struct{}
