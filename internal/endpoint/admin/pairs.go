package admin

func pairRoutes() map[string]methods { return nil }
