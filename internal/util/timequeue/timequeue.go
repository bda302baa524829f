// Package timequeue provides a map whose entries are ordered by a time.
package timequeue

import (
	"container/heap"
	"iter"
)

// Queue holds at most one entry for each key. The zero value is empty. It is not safe for concurrent use.
type Queue[V any] struct {
	byKey   map[string]*entry[V]
	entries entryHeap[V]
}

type entry[V any] struct {
	key   string
	time  int64
	index int
	value V
}

// Set adds or replaces the entry of key.
func (q *Queue[V]) Set(key string, time int64, value V) {
	q.Remove(key)
	if q.byKey == nil {
		q.byKey = map[string]*entry[V]{}
	}
	added := &entry[V]{key: key, time: time, value: value}
	q.byKey[key] = added
	heap.Push(&q.entries, added)
}

// Remove deletes the entry of key, if there is one, and returns its value.
func (q *Queue[V]) Remove(key string) (value V, found bool) {
	removed := q.byKey[key]
	if removed == nil {
		return value, false
	}
	delete(q.byKey, key)
	heap.Remove(&q.entries, removed.index)
	return removed.value, true
}

// Peek returns the entry with the earliest time, and among equal times the lowest key.
func (q *Queue[V]) Peek() (key string, time int64, found bool) {
	if len(q.entries) == 0 {
		return "", 0, false
	}
	return q.entries[0].key, q.entries[0].time, true
}

// All yields the keys and values in no particular order. The queue must not be modified meanwhile.
func (q *Queue[V]) All() iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, e := range q.entries {
			if !yield(e.key, e.value) {
				return
			}
		}
	}
}

type entryHeap[V any] []*entry[V]

func (h entryHeap[V]) Len() int { return len(h) }

func (h entryHeap[V]) Less(i, j int) bool {
	return h[i].time < h[j].time || h[i].time == h[j].time && h[i].key < h[j].key
}

func (h entryHeap[V]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *entryHeap[V]) Push(element any) {
	added := element.(*entry[V])
	added.index, *h = len(*h), append(*h, added)
}

func (h *entryHeap[V]) Pop() any {
	lastIndex := len(*h) - 1
	last := (*h)[lastIndex]
	(*h)[lastIndex], *h = nil, (*h)[:lastIndex]
	return last
}
