package store

import "testing"

func FuzzLocation(f *testing.F) {
	f.Add("/mnt/lake?namespace=*")
	f.Add("azure+https://acct.blob.example.com/container/prefix?secret-file=/run/key&namespace=shop,office")
	f.Add("s3+http://127.0.0.1:9000/bucket?region=r&key-id=k&secret-env=S")
	f.Fuzz(func(t *testing.T, text string) {
		if l, err := Parse(text); err == nil && optionsOf[l.Kind] == nil {
			t.Errorf("it is of the unknown kind %v", l.Kind)
		}
	})
}
