package vectors

import "testing"

func TestAnErrorReadsAsTheServerPutIt(t *testing.T) {
	if got := (&APIError{404, "NoSuchBucket", "It is gone."}).Error(); got != "404 NoSuchBucket: It is gone." {
		t.Fatal(got)
	}
}
