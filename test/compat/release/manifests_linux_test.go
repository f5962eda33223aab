package release

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/sync/errgroup"

	"caudal/test/harness"
)

// No container runs here. Each node gets its manifest's settings as a process, with a loopback address for its name.
func foundCluster(t *testing.T, hosts, fixedPorts []string, secretFile string, args [][]string) {
	dir := t.TempDir()
	binary, err := harness.Build(dir)
	must(t, err)
	secret := filepath.Join(dir, "secret")
	must(t, os.WriteFile(secret, []byte(strings.Repeat("0123456789abcdef", 4)), 0o400))
	ports, err := harness.FreePorts(len(fixedPorts))
	must(t, err)
	pairs := []string{secretFile, secret}
	for i, port := range fixedPorts {
		pairs = append(pairs, port, ports[i])
	}
	address := func(node int) string { return fmt.Sprint("127.0.0.", node+1) }
	for i, host := range hosts {
		pairs = append(pairs, host, address(i))
	}

	nodes := make([]*harness.Process, len(hosts))
	var starting errgroup.Group
	for i := range hosts {
		own := strings.NewReplacer(pairs...).Replace(strings.Join(args[i][1:], " ") + " --cluster-port=9094 --bind=" + address(i))
		starting.Go(func() (err error) {
			nodes[i], err = start(t, binary, strings.Fields(own)...)
			return err
		})
	}
	must(t, starting.Wait())
	run(t, "", binary, "topic", "create", "orders", "--replication-factor=3", "--data-dir", nodes[2].DataDir)
	if status := run(t, "", binary, "cluster", "status", "--data-dir", nodes[2].DataDir); !strings.Contains(status, "has 3 nodes") {
		t.Error(status)
	}
}

func TestTheComposeFileFoundsACluster(t *testing.T) {
	t.Parallel()
	var file struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
		}
	}
	must(t, yaml.Unmarshal([]byte(read(t, source, "deploy/compose.yaml")), &file))
	hosts := slices.Sorted(maps.Keys(file.Services))
	var args [][]string
	for _, host := range hosts {
		own := file.Services[host].Command
		for name, value := range file.Services[host].Environment {
			own = append(own, "--"+strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(name, "CAUDAL_"), "_", "-"))+"="+value)
		}
		args = append(args, own)
	}
	foundCluster(t, hosts, []string{"9094", "19092"}, "/run/secrets/cluster", args)
}

func TestTheStatefulSetFoundsACluster(t *testing.T) {
	t.Parallel()
	var set struct {
		Spec struct {
			Replicas    int
			ServiceName string `yaml:"serviceName"`
			Template    struct {
				Spec struct{ Containers []struct{ Args []string } }
			}
		}
	}
	documents := strings.Split(read(t, source, "deploy/kubernetes/caudal.yaml"), "\n---\n")
	must(t, yaml.Unmarshal([]byte(documents[len(documents)-1]), &set))
	var hosts []string
	var args [][]string
	for i := range set.Spec.Replicas {
		pod := fmt.Sprint("caudal-", i)
		hosts = append(hosts, pod+"."+set.Spec.ServiceName+".shop.svc")
		variables := strings.NewReplacer("caudal.$(NAMESPACE).svc", "localhost", "$(POD)", pod, "$(NAMESPACE)", "shop")
		args = append(args, strings.Fields(variables.Replace(strings.Join(set.Spec.Template.Spec.Containers[0].Args, " "))))
	}
	foundCluster(t, hosts, []string{"9094", "5300"}, "/run/secrets/caudal/cluster", args)
}
