package files

import (
	"context"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/snappy"

	"github.com/ingester/ingester/record"
	"github.com/ingester/ingester/sink"
)

// pageSize shares memory among the columns, which each fill a page at a time.
// Smaller pages would save nothing, since each leaves an index entry in memory until the end.
func pageSize(columns int) int { return min(256<<10, 16<<20/columns) }

// fastSnappy is the quicker of two encoders for one format. The library's own choice saves a few bytes,
// but throws half a megabyte of tables away whenever a short page follows a long one.
type fastSnappy struct{ snappy.Codec }

func (*fastSnappy) Encode(dst, src []byte) ([]byte, error) { return s2.EncodeSnappy(dst, src), nil }

func writeParquet(ctx context.Context, w io.Writer, table source) error {
	columns, err := table.columns(ctx)
	if err != nil {
		return err
	}
	if len(columns) == 0 { // readers refuse a file without a column
		columns = record.Columns{{Name: "item", Key: "item"}}
	}
	layers, err := findLayers(ctx, table, columns)
	if err != nil {
		return err
	}
	pages := pageFile{spool: table.Records}
	defer pages.close()
	options := []parquet.WriterOption{
		parquet.Compression(new(fastSnappy)),
		// Plain values in pages of the first version are what every reader knows.
		parquet.DefaultEncoding(&parquet.Plain), parquet.DataPageVersion(1), parquet.DataPageStatistics(false),
		parquet.PageBufferSize(pageSize(len(columns))), parquet.ColumnPageBuffers(&pages),
	}
	file := parquetFile{columns: columns}
	names, schema := table.names(columns), orderedGroup{Group: parquet.Group{}}
	for i, column := range columns {
		node, convert := parquetType(column)
		if layers[i] != nil {
			node, convert = layers[i].parquetType(table.geometryOptions())
		}
		if column.Type == record.JSON || column.Type == record.Geometry {
			// No query has a use for the least and the greatest of these, which the footer would hold whole.
			options = append(options, parquet.SkipPageBounds(names[i]))
		}
		schema.add(names[i], parquet.Optional(node))
		file.converters = append(file.converters, convert)
	}
	file.writer = parquet.NewGenericWriter[any](w, append(options, parquet.NewSchema("schema", schema))...)
	if metadata := geoMetadata(names, layers); metadata != "" {
		file.writer.SetKeyValueMetadata("geo", metadata)
	}
	err = table.Records.ProcessWide(ctx, len(columns), func() sink.Worker {
		return &parquetWorker{file: &file, splitter: columns.Splitter(), cells: make([]cells, len(columns))}
	})
	if err != nil {
		return err
	}
	return file.writer.Close()
}

// An orderedGroup keeps its fields in the order that they were added, where a parquet.Group sorts them.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g *orderedGroup) add(name string, node parquet.Node) {
	g.Group[name] = node
	g.fields = append(g.fields, parquet.Group{name: node}.Fields()...)
}

func (g orderedGroup) Fields() []parquet.Field { return slices.Clip(g.fields) }
