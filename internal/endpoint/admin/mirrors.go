package admin

func mirrorRoutes() map[string]methods { return nil }
