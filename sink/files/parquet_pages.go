package files

import (
	"errors"
	"io"

	"github.com/ingester/ingester/sink"
)

// A pageFile is a parquet.BufferPool that keeps the open row group on disk. Pages come in any order of
// columns and must leave column by column, so memory would have to hold the whole group. It serves one goroutine at a time.
type pageFile struct {
	spool   *sink.Spool
	file    *sink.Scratch // made for the first page
	size    int64
	columns int            // that have pages in the file
	buffer  [32 << 10]byte // for WriteTo
}

func (f *pageFile) GetBuffer() io.ReadWriteSeeker {
	f.columns++
	return &columnPages{pageFile: f}
}

// PutBuffer lets the next row group overwrite this one, once every column is done with it.
func (f *pageFile) PutBuffer(io.ReadWriteSeeker) {
	if f.columns--; f.columns == 0 {
		f.size = 0
	}
}

func (f *pageFile) close() {
	if f.file != nil {
		_ = f.file.Close() // nothing in it is wanted any more
	}
}

// columnPages are one column's share of a pageFile. They are written, and then read once.
type columnPages struct {
	*pageFile
	unread  []span
	reading bool
}

type span struct{ start, end int64 }

func (c *columnPages) Write(data []byte) (n int, err error) {
	if c.file == nil {
		if c.file, err = c.spool.Scratch(); err != nil {
			return 0, err
		}
	}
	n, err = c.file.WriteAt(data, c.size)
	if last := len(c.unread) - 1; last >= 0 && c.unread[last].end == c.size {
		c.unread[last].end += int64(n)
	} else if n > 0 {
		c.unread = append(c.unread, span{c.size, c.size + int64(n)})
	}
	c.size += int64(n)
	return n, err
}

func (c *columnPages) Read(into []byte) (int, error) {
	if c.reading = true; len(c.unread) == 0 {
		return 0, io.EOF
	}
	next := &c.unread[0]
	n, err := c.file.ReadAt(into[:min(int64(len(into)), next.end-next.start)], next.start)
	if next.start += int64(n); next.start == next.end {
		c.unread = c.unread[1:]
	}
	if errors.Is(err, io.EOF) { // which would pass for the column's end
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// WriteTo spares io.Copy a new buffer for each column of each row group, which would be most of a wide table's garbage.
func (c *columnPages) WriteTo(w io.Writer) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{c}, c.buffer[:]) // with their other methods, it would go unused
}

// Seek does only what the library asks for: it goes to the start before the first Read.
func (c *columnPages) Seek(offset int64, whence int) (int64, error) {
	if offset != 0 || whence != io.SeekStart || c.reading {
		return 0, errors.ErrUnsupported
	}
	return 0, nil
}
