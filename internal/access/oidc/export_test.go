package oidc

import "time"

// Age moves the last fetches into the past.
func (v *Verifier) Age(by time.Duration) {
	v.fetching.Wait()
	for _, r := range v.rings {
		r.fetched, r.tried = r.fetched.Add(-by), r.tried.Add(-by)
	}
}
