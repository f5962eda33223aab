package capture

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"caudal/internal/cluster"
	"caudal/internal/cluster/clustertest"
	"caudal/internal/storage/vfs"
)

func TestNamespacesStayInTheirFolders(t *testing.T) {
	c := clustertest.Open(t, vfs.NewMem())
	shop, err := c.CreateNamespace(t.Context(), cluster.Namespace{Name: "shop", SKU: cluster.Standard})
	if err != nil {
		t.Fatal(err)
	}
	const rest = "/{PartitionId}/{Year}{Month}{Day}{Hour}{Minute}{Second}"
	for _, row := range []struct {
		account                            bool
		namespace, container, format, want string
	}{
		{false, "default", "", "{Namespace}/{EventHub}", "default/orders"},
		{false, "default", "box", "{EventHub}/{Namespace}", "box/orders/default"},
		{false, "default", "", "Shop/{EventHub}/{Namespace}", "default/Shop/orders/default"},
		{false, "default", "shop", "{Namespace}/{EventHub}", "default/shop/default/orders"},
		{false, "shop", "box", "{Namespace}/{EventHub}", "box/shop/orders"},
		{false, "shop", "box", "{EventHub}/{Namespace}", "shop/box/orders/shop"},
		{false, "shop", "box", "default/{EventHub}/{Namespace}", "shop/box/default/orders/shop"},
		{false, "shop", "default", "{Namespace}/{EventHub}", "shop/default/shop/orders"},
		{true, "shop", "default", "{Namespace}/{EventHub}", "default/shop/orders"},
		{true, "shop", "box", "default/{EventHub}/{Namespace}", "box/shop/default/orders/shop"},
	} {
		topic := &cluster.Topic{Namespace: row.namespace, Name: "orders"}
		topic.Config.Capture = cluster.CaptureConfig{Container: row.container, NameFormat: row.format + rest}
		d := &Destination{Namespaces: []string{everyNamespace}, WholeAccount: row.account}
		if got, err := d.place(c.View(), topic, 3, time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)); got != row.want+"/3/20260102030405.avro" {
			t.Errorf("%+v: %q, %v", row, got, err)
		}
	}

	named := map[string]*Destination{"lake": {Namespaces: []string{cluster.DefaultNamespace}}}
	for _, dev := range []bool{false, true} {
		all := newDestinations(Options{Config: Config{named}, Folder: t.TempDir(), Dev: dev})
		if d, err := all.find(c.View(), "shop", "unnamed"); (d == all.own) != dev || !dev && !strings.Contains(fmt.Sprint(err), "it may use default") {
			t.Errorf("with dev %t, an unknown name gave %v", dev, err)
		}
		if _, err := all.find(c.View(), "shop", "lake"); err == nil {
			t.Errorf("with dev %t, shop may use another's destination", dev)
		}
	}

	for config, fits := range map[cluster.CaptureConfig]bool{
		{IntervalSeconds: 60, SizeBytes: 10485760}: true, {IntervalSeconds: 59, SizeBytes: 10485760}: false, {IntervalSeconds: 900, SizeBytes: 524288001}: false,
	} {
		if err := checkSKU(shop, config); (err == nil) != fits {
			t.Errorf("%+v: %v", config, err)
		}
	}
}
