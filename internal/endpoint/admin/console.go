package admin

func consoleRoutes() map[string]methods { return nil }
