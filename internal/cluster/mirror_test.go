package cluster

import "testing"

func TestAMirrorsCommandsWaitForEveryNodesUpgrade(t *testing.T) {
	for _, c := range []command{
		{PutMirror: new(putMirror)}, {DeleteMirror: new(deleteMirror)}, {AdoptTopic: new(adoptTopic)}, {SetPair: new(setPair)},
		{CreateTopic: &createTopic{NewTopic: NewTopic{Origin: new(Origin)}}},
	} {
		if c.proof() != mirrorsCall {
			t.Errorf("%T needs only %q", c.operation(), c.proof())
		}
	}
	if proof := (command{CreateTopic: new(createTopic)}).proof(); proof != "" {
		t.Errorf("an ordinary topic needs %q", proof)
	}
}
