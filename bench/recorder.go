package main

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

// Window is the consecutive whole seconds whose ticks are measured.
type Window struct {
	From    int64
	Seconds int
}

func (w Window) getTickTime(i int) time.Time { return time.Unix(w.From+int64(i), 0) }

// Bitset is a set of non-negative integers.
type Bitset []uint64

func (s Bitset) union(other Bitset) Bitset {
	if s == nil {
		return other
	}
	for i, word := range other {
		s[i] |= word
	}
	return s
}

func (s Bitset) size() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

type atomicBitset []atomic.Uint64

func newAtomicBitset(size int) atomicBitset { return make(atomicBitset, (size+63)/64) }

func (s atomicBitset) add(n int) {
	if word, bit := &s[n/64], uint64(1)<<(n%64); word.Load()&bit == 0 {
		word.Or(bit)
	}
}

func (s atomicBitset) snapshot() Bitset {
	set := make(Bitset, len(s))
	for i := range s {
		set[i] = s[i].Load()
	}
	return set
}

// recorder counts runs without allocating or locking. Shard indexes are unique across all jobs.
type recorder struct {
	shardCount       int
	seen             atomicBitset
	counters         atomic.Pointer[runCounters]
	recordsJoinTimes bool
}

type runCounters struct {
	window   Window
	runs     atomicBitset
	lateness [bucketCount]atomic.Int64
	// starts and upstreamEnds are those of [JoinTimes], or empty.
	starts, upstreamEnds []atomic.Int64
}

// RunStats describes the runs of one Window. Runs has a bit for each tick of each shard, so that a repeat
// cannot hide a lost run.
type RunStats struct {
	Runs      Bitset
	Lateness  Histogram
	JoinTimes JoinTimes
}

func newRecorder(shardCount int) *recorder {
	r := &recorder{shardCount: shardCount, seen: newAtomicBitset(shardCount)}
	r.startWindow(Window{})
	return r
}

func (r *recorder) startWindow(w Window) {
	counters := &runCounters{window: w, runs: newAtomicBitset(r.shardCount * w.Seconds)}
	if r.recordsJoinTimes {
		counters.starts, counters.upstreamEnds = make([]atomic.Int64, r.shardCount*w.Seconds), make([]atomic.Int64, r.shardCount*w.Seconds)
	}
	r.counters.Store(counters)
}

func (r *recorder) record(shardIndex int, scheduled time.Time) {
	lateness := time.Since(scheduled)
	r.seen.add(shardIndex)
	counters := r.counters.Load()
	if second := int(scheduled.Unix() - counters.window.From); second >= 0 && second < counters.window.Seconds {
		counters.runs.add(second*r.shardCount + shardIndex)
		counters.lateness[getBucketIndex(lateness)].Add(1)
		if r.recordsJoinTimes {
			counters.starts[second*r.shardCount+shardIndex].Store(scheduled.Add(lateness).UnixNano())
		}
	}
}

// recordUpstreamEnd notes that a shard upstream of the dependent whose first shard is at shardIndex ends now.
func (r *recorder) recordUpstreamEnd(shardIndex int, scheduled time.Time) {
	counters := r.counters.Load()
	if second := int(scheduled.Unix() - counters.window.From); second >= 0 && second < counters.window.Seconds {
		counters.upstreamEnds[second*r.shardCount+shardIndex].Store(time.Now().UnixNano())
	}
}

func (r *recorder) readStats() RunStats {
	counters := r.counters.Load()
	result := RunStats{Runs: counters.runs.snapshot()}
	for i := range counters.lateness {
		result.Lateness[i] = counters.lateness[i].Load()
	}
	for i := range counters.starts {
		times := &result.JoinTimes
		times.Starts, times.UpstreamEnds = append(times.Starts, counters.starts[i].Load()), append(times.UpstreamEnds, counters.upstreamEnds[i].Load())
	}
	return result
}

// Each doubling of lateness has 64 buckets, so a bucket is at most 1.6% wide.
const (
	precisionBits = 6
	bucketCount   = (33 - precisionBits) << precisionBits
)

// Histogram counts durations from a microsecond to over an hour.
type Histogram [bucketCount]int64

func getBucketIndex(d time.Duration) int {
	micros := uint64(min(max(d.Microseconds(), 0), math.MaxUint32))
	shift := max(bits.Len64(micros)-precisionBits-1, 0)
	return shift<<precisionBits + int(micros>>shift)
}

func getUpperBound(bucket int) time.Duration {
	shift := max(bucket>>precisionBits-1, 0)
	return time.Duration(bucket-shift<<precisionBits+1) << shift * time.Microsecond
}

func (h *Histogram) sumCounts() (total int64) {
	for _, n := range h {
		total += n
	}
	return total
}

// computeQuantile returns a bucket's upper bound, so it never understates lateness.
func (h *Histogram) computeQuantile(q float64) time.Duration {
	rank := int64(math.Ceil(q * float64(h.sumCounts())))
	for i, n := range h {
		rank -= n
		if rank <= 0 && n > 0 {
			return getUpperBound(i)
		}
	}
	return 0
}
