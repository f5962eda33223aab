package cli

import (
	"strings"
	"testing"
)

func TestAzSyntax(t *testing.T) {
	for typed, want := range map[string]string{
		"namespace create -n a --tags a=b c=d --enable-kafka --zone-redundant false": "namespace create --name=a --tags=a=b --tags=c=d --enable-kafka=true --zone-redundant=false",
		"--data-dir d eventhubs namespace update --namespace a --tags --json":        "--data-dir=d eventhubs namespace update --name=a --tags= --json=true",
		"eventhub create --namespace-name=a --event-hub-name b --retention-time -1":  "eventhub create --namespace-name=a --name=b --retention-time-in-hours=-1",
		"eventhub create --namespace a --partition 3 --out tsv":                      "eventhub create --namespace-name=a --partition-count=3 --output=tsv",
		"consume orders -n 1 --json":                                                 "consume orders -n 1 --json",
		"namespace wait -n a --timeout 600":                                          "namespace wait --name=a --timeout=600s",
		"namespace private-link list -g a -n b":                                      "namespace private-link",

		// An unset variable must not make the next flag a name.
		"eventhub create --name --namespace-name a": "--name needs a value",
		"eventhub create --capture 1":               "--capture could be --capture-interval or --capture-size-limit",
		"eventhub create --colour red":              "unknown flag: --colour",
	} {
		spelt, err := fromAzSyntax(newRootCommand(), strings.Fields(typed))
		got := strings.Join(spelt, " ")
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), "\n")
		}
		if got != want {
			t.Errorf("%s\n gave %s\n want %s", typed, got, want)
		}
	}
}
