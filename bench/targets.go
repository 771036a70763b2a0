package main

import (
	"fmt"
	"slices"
	"time"
)

// A target is a claim about our contender in one work.
type target struct {
	claim   string
	against contender // if the claim is about another in the same work
	// judge returns what was measured, or "" if that was left out of the run. others are by name.
	judge func(r result, others map[string]result) (measured string, met bool)
}

func faster(times float64, than contender) target {
	return target{fmt.Sprintf("%g× %s", times, than), than, func(r result, _ map[string]result) (string, bool) {
		ratio, ok := r.ratio(than)
		if !ok {
			return "", false
		}
		return fmt.Sprintf("%.2f×", ratio), ratio >= times
	}}
}

func within(margin time.Duration, of contender) target {
	return target{fmt.Sprintf("within %v of %s", margin, of), of, func(r result, _ map[string]result) (string, bool) {
		if r.samples[of] == nil {
			return "", false
		}
		behind := r.ours().wall() - r.samples[of].wall()
		return fmt.Sprintf("%+.1f ms", behind.Seconds()*1000), behind <= margin
	}}
}

func memoryUnder(limit float64) target {
	return target{claim: fmt.Sprintf("under %g MB", limit), judge: func(r result, _ map[string]result) (string, bool) {
		peak := r.ours().megabytes()
		return fmt.Sprintf("%.1f MB", peak), peak < limit
	}}
}

// beside judges ours against ours in another work.
func beside(work, claim string, judge func(r, other result) (measured string, met bool)) target {
	return target{claim: claim, judge: func(r result, others map[string]result) (string, bool) {
		if others[work].ours() == nil {
			return "", false
		}
		return judge(r, others[work])
	}}
}

func memoryOf(times float64, work string) target {
	return beside(work, fmt.Sprintf("at most %g× the memory of %s", times, work), func(r, other result) (string, bool) {
		peak, usual := r.ours().megabytes(), other.ours().megabytes()
		return fmt.Sprintf("%.1f MB against %.1f MB", peak, usual), peak <= times*usual
	})
}

func timeOf(times float64, work string) target {
	return beside(work, fmt.Sprintf("at most %g× the time of %s", times, work), func(r, other result) (string, bool) {
		ratio := r.ours().wall().Seconds() / other.ours().wall().Seconds()
		return fmt.Sprintf("%.2f×", ratio), ratio <= times
	})
}

// tenTimes are the targets for ten times another work's size: about ten times as long, in about the same memory.
func tenTimes(work string) []target { return []target{timeOf(12.5, work), memoryOf(1.25, work)} }

// bytesAKey is by peak memory, so it counts the collector's headroom too.
func bytesAKey(limit float64, keyless string) target {
	return beside(keyless, fmt.Sprintf("at most %g bytes a key over %s", limit, keyless), func(r, other result) (string, bool) {
		each := (r.ours().megabytes() - other.ours().megabytes()) * 1e6 / float64(r.api.Records)
		return fmt.Sprintf("%.1f bytes", each), each <= limit
	})
}

func overhead(percent float64, over contender) target {
	return target{fmt.Sprintf("at most %g%% slower than %s", percent, over), over, func(r result, _ map[string]result) (string, bool) {
		ratio, ok := r.ratio(over)
		if !ok {
			return "", false
		}
		wall, cpu := 100/ratio-100, 100*r.ours().cpu().Seconds()/r.samples[over].cpu().Seconds()-100
		return fmt.Sprintf("%+.1f%% (CPU %+.1f%%)", wall, cpu), wall <= percent
	}}
}

func share(percent float64, of string, measure func(result) float64) target {
	return target{claim: fmt.Sprintf("%g%% of %s", percent, of), judge: func(r result, _ map[string]result) (string, bool) {
		used := 100 * measure(r)
		return fmt.Sprintf("%.1f%%", used), used >= percent
	}}
}

// usesLimit leaves out a run's first and last second, which it had only a part of.
func usesLimit(percent float64) target {
	return share(percent, "the limit", func(r result) float64 {
		return median(r.ours(), func(s sample) float64 {
			seconds, requests := len(s.traffic.PerSecond)-2, 0
			for i := range seconds {
				requests += s.traffic.PerSecond[1+i]
			}
			return float64(requests) / float64(max(1, seconds)*r.api.Limit)
		})
	})
}

func usesConcurrency(percent float64) target {
	return share(percent, fmt.Sprintf("what concurrency %d allows", concurrency), func(r result) float64 {
		best := time.Duration(r.api.Records) * r.api.Latency / concurrency
		return best.Seconds() / r.ours().wall().Seconds()
	})
}

var neverRefused = target{claim: "never refused", judge: func(r result, _ map[string]result) (string, bool) {
	refused := 0
	for _, s := range r.ours() {
		refused += s.traffic.Refused
	}
	return fmt.Sprintf("%d refusals in all runs", refused), refused == 0
}}

var neverOverLimit = target{claim: "no clock second over the limit", judge: func(r result, _ map[string]result) (string, bool) {
	busiest := 0
	for _, s := range r.ours() {
		busiest = slices.Max(append([]int{busiest}, s.traffic.PerSecond...))
	}
	return fmt.Sprintf("%d in the busiest of all runs", busiest), busiest <= r.api.Limit
}}

var repeatsASecond = target{claim: "repeats at most a second's pages", judge: func(r result, _ map[string]result) (string, bool) {
	repeated, limit := 0, int(time.Second/r.api.Latency)
	for _, s := range r.ours() {
		repeated = max(repeated, s.traffic.Requests-r.api.Pages())
	}
	return fmt.Sprintf("%d pages at worst, of %d a second", repeated, limit), repeated <= limit
}}

// survivesFaults need only see that there were faults: a run with any other output gives no sample.
var survivesFaults = target{claim: "identical output", judge: func(r result, _ map[string]result) (string, bool) {
	failed := median(r.ours(), func(s sample) int { return s.traffic.Failed })
	return fmt.Sprintf("identical, with %d failed answers", failed), failed > 0
}}
