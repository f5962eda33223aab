package admin

func metricsRoutes() map[string]methods { return nil }
