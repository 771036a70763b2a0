package files_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ingester/ingester/internal/footprint"
	"github.com/ingester/ingester/internal/testserver"
	"github.com/ingester/ingester/sink"
	"github.com/ingester/ingester/sink/files"
)

// A weighingStore notes the most memory in use as a file begins, and after each 4 MB of it.
type weighingStore struct {
	files.Store
	file          io.Writer
	written, peak int64
}

func (s *weighingStore) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	return s.Store.Put(ctx, name, func(w io.Writer) error {
		s.file, s.written = w, 0
		return write(s)
	})
}

func (s *weighingStore) Write(data []byte) (int, error) {
	if s.written == 0 || s.written>>22 != (s.written+int64(len(data)))>>22 {
		s.peak = max(s.peak, footprint.LiveHeap())
	}
	s.written += int64(len(data))
	return s.file.Write(data)
}

func TestParquetHoldsNoRowGroupInMemory(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // each worker has buffers
	// Two columns, of JSON and of text, that do not compress.
	noise := func(line []byte, chance *rand.Rand) []byte {
		digits := make([]byte, 1000)
		for i := range digits {
			digits[i] = '0' + byte(chance.Uint32()%32)
		}
		return fmt.Appendf(line, `,"list":["%s"],"text":"%s"`, digits[:500], digits[500:])
	}
	store, spool := &weighingStore{Store: folder(t)}, spoolOf(t, noise, 24<<20)
	before := footprint.LiveHeap()
	must(t, publish(t.Context(), store, files.Parquet, sink.Table{Name: "items", Records: spool}))
	if used := store.peak - before; used > 6<<20 {
		t.Errorf("a row group of 24 MB took %d MB", used>>20)
	}
}

func TestParquetTakesNoBufferForEachColumnThatItCopies(t *testing.T) {
	const columns = 2000
	spool := spoolOf(t, func(line []byte, _ *rand.Rand) []byte {
		for i := range columns {
			line = fmt.Appendf(line, `,"c%d":1`, i)
		}
		return line
	}, 1)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(t, publish(t.Context(), folder(t), files.Parquet, sink.Table{Name: "items", Records: spool}))
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / columns; each > 32<<10 {
		t.Errorf("a column of one value took %d bytes", each)
	}
}

func TestDuckDBFindsEachValueInItsRow(t *testing.T) {
	// Several pages of each column in each of two row groups, with nulls in short and in long runs.
	const rows = 200_000
	dir := t.TempDir()
	spool, err := sink.OpenSpool(filepath.Join(dir, "spool"), sink.Mark{})
	must(t, err)
	defer spool.Close()
	for id := range rows {
		line := fmt.Appendf(nil, `{"id":%d`, id)
		if id%3 != 0 {
			line = fmt.Appendf(line, `,"often":"number %d"`, id)
		}
		if id%50_000 == 7 {
			line = fmt.Appendf(line, `,"seldom":[%d]`, id)
		}
		must(t, spool.Append(append(line, "}\n"...), 1))
	}
	store := folder(t)
	must(t, publish(t.Context(), store, files.Parquet, sink.Table{Name: "items", Records: spool}))
	equal(t, testserver.DuckDB(t, strings.ReplaceAll(`select count(*) as n from read_parquet(FILE, file_row_number = true) where id = file_row_number
			and often is not distinct from if(id % 3 != 0, 'number ' || id, null)
			and seldom::varchar is not distinct from if(id % 50000 = 7, '[' || id || ']', null);
		select path_in_schema as name, count(*) as groups, count(stats_max_value) as bounded from parquet_metadata(FILE) group by all order by all`,
		"FILE", "'"+filepath.Join(store.String(), "items.parquet")+"'")),
		[]string{`{"n":200000}`, `{"name":"id","groups":2,"bounded":2}`, `{"name":"often","groups":2,"bounded":2}`, `{"name":"seldom","groups":2,"bounded":0}`})

	left, err := os.ReadDir(dir)
	must(t, err)
	equal(t, len(left), 1) // the spool alone
}

func TestParquetFailsWhereItCannotSetPagesAside(t *testing.T) {
	dir := t.TempDir()
	spool, err := sink.OpenSpool(filepath.Join(dir, "spool"), sink.Mark{})
	must(t, err)
	defer spool.Close()
	must(t, spool.Append([]byte("1\n"), 1))
	must(t, os.RemoveAll(dir)) // the open spool can still be read
	store := folder(t)
	fails(t, publish(t.Context(), store, files.Parquet, sink.Table{Name: "items", Records: spool}), "items", dir)
	equal(t, visible(t, store), map[string]string{})
}
