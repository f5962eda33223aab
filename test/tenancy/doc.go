// Package tenancy tests, on whole nodes and with real clients, that namespaces keep
// tenants apart, and that the data folder of the first release opens.
package tenancy
