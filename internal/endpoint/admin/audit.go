package admin

func auditRoutes() map[string]methods { return nil }
