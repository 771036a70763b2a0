package job

import "testing"

// The tests make thousands of runs, and under -race would spend most of their time on stretching.
var storedRounds = stretchRounds

func init() { stretchRounds = 1 }

// StretchAsStored is for a test that opens or writes a sample. It must not be parallel.
func StretchAsStored(t *testing.T) {
	lowered := stretchRounds
	stretchRounds = storedRounds
	t.Cleanup(func() { stretchRounds = lowered })
}
