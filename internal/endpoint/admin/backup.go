package admin

func backupRoutes() map[string]methods { return nil }
