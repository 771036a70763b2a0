package main

import (
	"time"

	"github.com/ingester/ingester/bench/internal/fixture"
	"github.com/ingester/ingester/bench/internal/task"
	"github.com/ingester/ingester/sink/files"
)

// table is the usual API of the works that publish. Neighbours with one size share a server.
func table(records int) fixture.API {
	return fixture.API{Records: records, PageSize: 1000, Style: task.Cursor, Changes: 1000}
}

const syncToken = `query: {since: "${since}"}, incremental: {next: sync}`

// publishing are the works with a destination.
var publishing = []work{{
	name: "to-postgres", about: "200,000 records into PostgreSQL",
	api: table(200_000), to: database,
	contenders: []contender{command, psql},
	targets:    []target{faster(0.6, psql), faster(0.8, psql)},
	inLibrary:  true,
}, {
	name: "checkpoints", about: "1M records to NDJSON in a folder",
	api: table(million), to: folder, format: files.NDJSON,
	contenders: []contender{command, spooler},
	targets:    []target{overhead(10, spooler)},
}, {
	name: "resume", about: "the rest of 300 pages, 20 ms each, after a kill",
	api: fixture.API{Records: 30_000, PageSize: 100, Style: task.Cursor, Latency: 20 * time.Millisecond},
	to:  folder, format: files.NDJSON, killed: true,
	contenders: alone, runs: 3,
	targets: []target{repeatsASecond},
}, {
	name: "to-csv", about: "500,000 records to CSV",
	api: table(500_000), to: folder, format: files.CSV,
	contenders: []contender{command, plain},
	targets:    []target{faster(0.7, plain), faster(1, plain)},
	inLibrary:  true,
}, {
	name: "to-parquet", about: "500,000 records to Parquet",
	api: table(500_000), to: folder, format: files.Parquet,
	contenders: []contender{command, plain},
	targets:    []target{faster(0.7, plain), faster(1, plain)},
	inLibrary:  true,
}, {
	name: "ndjson-500k", about: "500,000 records to NDJSON in a folder",
	api: table(500_000), to: folder, format: files.NDJSON,
	contenders: alone, runs: 3,
}, {
	name: "postgres-500k", about: "500,000 records into PostgreSQL",
	api: table(500_000), to: database,
	contenders: alone, runs: 3,
}, {
	name: "merge-50k", about: "1,000 changes merged into 50,000 rows",
	api: table(50_000), to: database, key: "id", stream: syncToken, merges: true,
	contenders: alone, runs: fixture.Rounds,
}, {
	name: "merge-5m", about: "1,000 changes merged into 5M rows",
	api: table(5 * million), to: database, key: "id", stream: syncToken, merges: true,
	contenders: alone, runs: fixture.Rounds,
	targets: []target{timeOf(2, "merge-50k")},
}, {
	name: "ndjson-5m", about: "5M records to NDJSON in a folder",
	api: table(5 * million), to: folder, format: files.NDJSON,
	contenders: alone, runs: 1,
	targets: append(tenTimes("ndjson-500k"), memoryUnder(256)),
}, {
	name: "csv-5m", about: "5M records to CSV",
	api: table(5 * million), to: folder, format: files.CSV,
	contenders: alone, runs: 1,
	targets: append(tenTimes("to-csv"), memoryUnder(256)),
}, {
	name: "parquet-5m", about: "5M records to Parquet",
	api: table(5 * million), to: folder, format: files.Parquet,
	contenders: alone, runs: 1,
	targets: append(tenTimes("to-parquet"), memoryUnder(256)),
}, {
	name: "s3-5m", about: "5M records to Parquet in S3",
	api: table(5 * million), to: bucket, format: files.Parquet,
	contenders: alone, runs: 1,
	targets: []target{memoryUnder(256)},
}, {
	name: "postgres-5m", about: "5M records into PostgreSQL",
	api: table(5 * million), to: database,
	contenders: alone, runs: 3,
	targets: append(tenTimes("postgres-500k"), memoryUnder(256)),
}}
