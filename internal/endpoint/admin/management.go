package admin

func managementRoutes() map[string]methods { return nil }
