package admin

func schemaRoutes() map[string]methods { return nil }
