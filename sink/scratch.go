package sink

import (
	"errors"
	"os"
	"path/filepath"
)

// A Scratch is a file for what a [Sink] must set aside while it publishes, and should not hold in memory.
type Scratch struct {
	*os.File
	named bool // the system keeps the name of an open file
}

// Scratch makes an empty, private file beside the spool. The caller closes it.
func (s *Spool) Scratch() (*Scratch, error) {
	file, err := os.CreateTemp(filepath.Dir(s.lines.path), ".scratch-")
	if err != nil {
		return nil, err
	}
	// A file without a name is gone when the process is, even after a kill.
	return &Scratch{File: file, named: os.Remove(file.Name()) != nil}, nil
}

// Close deletes the file.
func (s *Scratch) Close() error {
	err := s.File.Close()
	if s.named {
		err = errors.Join(err, removeIfThere(s.Name()))
	}
	return err
}
