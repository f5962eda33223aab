package cluster

import "testing"

func TestAMirrorsCommandsWaitForEveryNodesUpgrade(t *testing.T) {
	for _, c := range []command{
		{PutMirror: new(putMirror)}, {DeleteMirror: new(deleteMirror)}, {AdoptTopic: new(adoptTopic)}, {SetPair: new(setPair)},
		{CreateTopic: &createTopic{NewTopic: NewTopic{Origin: new(Origin)}}},
	} {
		if !c.isNewerThanFirstRelease() {
			t.Errorf("%T does not wait", c.operation())
		}
	}
	if (command{CreateTopic: new(createTopic)}).isNewerThanFirstRelease() {
		t.Error("an ordinary topic waits")
	}
}
