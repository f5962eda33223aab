package admin

func captureRoutes() map[string]methods { return nil }
