package docs_test

import (
	"context"

	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/ingester/ingester"
	"github.com/ingester/ingester/internal/testserver"
	"github.com/ingester/ingester/job"
	"github.com/ingester/ingester/metrics"
	"github.com/ingester/ingester/profile"
	"github.com/ingester/ingester/redislimit"
)

// The scenarios of the pages on Redis, Temporal and Prometheus.

func followRedis(r *reader) {
	r.afterTheTutorial()
	redisURL := testserver.Redis(r).URL()
	r.export("REDIS_URL=" + redisURL)
	r.start(r.next("sh", "--to data"), "test -s data/orders.ndjson")
	r.start(r.next("sh", "--to more"), "test -s more/refunds.ndjson")
	must(r.T, shareLimits(r, redisURL, "the-api-key"))
}

func shareLimits(r *reader, redisURL, apiKey string) error {
	r.goBelow()
	shared, err := redislimit.Open(redisURL)
	if err != nil {
		return err
	}
	defer shared.Close()
	in := ingester.New(ingester.WithRate(200, time.Second), shared.Option(apiKey))
	r.getsFirstOrder(in, r.api(exchange{ask: "GET /orders", body: firstOrder}))
	return nil
}

func followFleet(r *reader) {
	testserver.Program(r, "temporal")
	r.afterTheTutorial()
	r.lake()
	db, port := r.warehouse(), testserver.FreePort(r)
	temporal := "127.0.0.1:" + port
	r.standIn("127.0.0.1:7233", temporal)
	r.standIn("redis://127.0.0.1:6379", testserver.Redis(r).URL())
	// The destination of a fleet may hold no password.
	r.standIn("postgres://loader@127.0.0.1/warehouse", "'"+strings.Replace(db.URL, ":"+testserver.PostgresPassword, "", 1)+"'")
	r.export("PGPASSWORD="+testserver.PostgresPassword, testserver.NoTemporalVersionCheck)

	r.start(r.next("sh", "temporal server")+" "+strings.Join(testserver.TemporalFlags(port), " "), "temporal workflow count --address "+temporal)
	r.saysVersion(`"$GOBIN"/ingester-fleet`, tag)
	r.start(r.next("sh", "ingester-fleet worker"), "true")
	r.run(r.next("sh", "ingester-fleet run"))
	r.holds(db, "select count(*) from shop.orders_latest; select count(*) from shop.refunds_latest", "250\n5")
}

func followMetrics(r *reader) {
	testserver.Program(r, "prometheus")
	throttling := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer throttling.Close()
	r.save("shop.yaml", ordersAt(throttling.URL))
	daemon := freeAddress(r.T)
	r.standIn("127.0.0.1:9464", daemon)
	r.start(r.next("sh", "--metrics"), listening(daemon))

	// Both alerts must fire for this daemon, once a few seconds stand for their minutes.
	r.standIn("[15m]", "[3s]")
	r.save("prometheus.yml", fmt.Sprintf("scrape_configs: [{job_name: shop, scrape_interval: 500ms, static_configs: [{targets: [%q]}]}]", daemon))
	prometheus, fire := freeAddress(r.T), "true"
	for query := range strings.Lines(r.next("promql", "")) {
		if !strings.HasPrefix(query, "#") {
			fire += fmt.Sprintf(" && promtool query instant http://%s '%s' | grep '=>'", prometheus, query)
		}
	}
	r.start("prometheus --config.file prometheus.yml --storage.tsdb.path series --web.listen-address "+prometheus, fire)

	must(r.T, serveMetrics(r.Context(), r))
}

func serveMetrics(ctx context.Context, r *reader) error {
	orders := exchange{ask: "GET /orders", body: firstOrder}
	baseURL, opts := r.api(orders, orders), job.Options{Output: io.Discard}
	spec, err := profile.Parse("shop.yaml", []byte(ordersAt(baseURL)), &opts)
	must(r.T, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.T, err)
	defer listener.Close()

	r.goBelow()
	m := metrics.New()
	go func() { log.Print(http.Serve(listener, m.Handler(m.LastRun))) }() // or prometheus.MustRegister(m)

	in := ingester.New(m.Observer("users")) // an Ingester of your own

	m.Watch(&opts) // or a job
	receipt, err := job.Run(ctx, spec, opts)
	m.Finished(receipt)

	r.getsFirstOrder(in, baseURL)
	testserver.Program(r, "curl")
	r.prints("curl --silent "+listener.Addr().String()+"/metrics | tee scrape | grep ^ingester_records_total",
		`ingester_records_total{stream="orders"} 1`, `ingester_records_total{stream="users"} 1`)
	r.run("promtool check metrics <scrape")
	return err
}
