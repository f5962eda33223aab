package cluster

import "testing"

// What is stored is parsed again by every node.
func FuzzSetting(f *testing.F) {
	f.Add("retention.ms", " 1000")
	f.Add("cleanup.policy", "Compact, delete")
	f.Add("min.cleanable.dirty.ratio", "1e-1")
	f.Add("leader.replication.throttled.replicas", "0:1,1:2")
	f.Add("capture.name.format", DefaultNameFormat+"-{year}")
	f.Fuzz(func(t *testing.T, name, value string) {
		_, _ = ParseIPRule(value)
		_, _ = ParsePartition(value)
		_ = new(ID).UnmarshalText([]byte(value))
		if stored, err := ParseSetting(name, value); err == nil {
			if again, err := ParseSetting(name, stored); err != nil || again != stored {
				t.Errorf("%q becomes %q: %v", stored, again, err)
			}
		}
	})
}
