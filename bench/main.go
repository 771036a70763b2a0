// Command bench measures ingester against other ways to do the same work, and prints Markdown tables.
// docs/benchmarks.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
)

func main() {
	runs := flag.Int("runs", 5, "how often each contender does each work")
	quick := flag.Bool("quick", false, "a few pages of each work, once: checks the outputs and judges no target")
	without := flag.String("without", "", "`contenders` to leave out, as in benthos,plain")
	file := flag.String("json", "", "also write the results to this `file`")
	flag.Usage = usage
	flag.Parse()
	chosen, err := choose(flag.Args(), strings.Split(*without, ","))
	if err == nil && *runs < 1 {
		err = errors.New("-runs must be 1 or more")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		usage()
		os.Exit(2)
	}
	if *quick {
		*runs = 1
		for i, w := range chosen {
			chosen[i] = w.quick()
		}
	}
	if err := run(chosen, *runs, *quick, *file); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func usage() {
	fmt.Fprintln(os.Stderr, "usage: go run ./bench [FLAG...] [WORK...]")
	flag.PrintDefaults()
	fmt.Fprintln(os.Stderr, "works, all by default:")
	for _, w := range works {
		fmt.Fprintf(os.Stderr, "  %-22s %s\n", w.name, w.about)
	}
}

// choose returns the works named, or all of them, less some contenders.
func choose(names, without []string) ([]work, error) {
	for _, name := range names {
		if !slices.ContainsFunc(works, func(w work) bool { return w.name == name }) {
			return nil, fmt.Errorf("there is no work named %q", name)
		}
	}
	for _, name := range without {
		if name != "" && !slices.Contains(contenders, contender(name)) {
			return nil, fmt.Errorf("there is no contender named %q, only %s", name, contenders)
		}
	}
	var chosen []work
	for _, w := range works {
		w.contenders = slices.DeleteFunc(slices.Clone(w.contenders), func(c contender) bool { return slices.Contains(without, string(c)) })
		if len(w.contenders) > 0 && (len(names) == 0 || slices.Contains(names, w.name)) {
			chosen = append(chosen, w)
		}
	}
	return chosen, nil
}

func run(chosen []work, runs int, quick bool, file string) error {
	if runtime.GOOS != "linux" {
		return errors.New("the benchmark runs on Linux only")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "ingester-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := build(ctx, dir, chosen); err != nil {
		return err
	}
	if err := findTools(ctx); err != nil {
		return err
	}
	rig := rig{dir: dir}
	defer rig.stop()
	var results []result
	var failures []error
	for _, w := range chosen {
		r, err := rig.measure(ctx, w, runs)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		printFigures(os.Stderr, r)
		results, failures = append(results, r), append(failures, err)
	}
	summary := summarize(results)
	summary.Machine, summary.Runs, summary.Quick = machine(), runs, quick
	fmt.Print(summary.Markdown())
	if file != "" {
		failures = append(failures, summary.Save(file))
	}
	return errors.Join(failures...)
}
