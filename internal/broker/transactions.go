package broker

type transactions struct{}

func (b *Broker) openTransactions()  {}
func (b *Broker) closeTransactions() {}
