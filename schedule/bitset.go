package schedule

import "math/bits"

// bitset holds numbers from 0 to 63.
type bitset uint64

const (
	allSixtyValues bitset = 1<<60 - 1
	allHours       bitset = 1<<24 - 1
	allDays        bitset = 1<<32 - 2
	allMonths      bitset = 1<<13 - 2
	allWeekdays    bitset = 1<<7 - 1

	// noMember is the result of next when no member is at least n.
	noMember = 64
)

// newBitRange returns the set [from, to). Both bounds are clamped to 0..64.
func newBitRange(from, to int) bitset {
	return ^bitset(0) << max(from, 0) &^ (^bitset(0) << max(to, 0))
}

func (s bitset) has(n int) bool { return s>>uint(n)&1 != 0 }

func (s bitset) size() int { return bits.OnesCount64(uint64(s)) }

// next returns the smallest member that is at least n, or noMember.
func (s bitset) next(n int) int {
	return bits.TrailingZeros64(uint64(s >> uint(n) << uint(n)))
}

func (s bitset) members() []int {
	var all []int
	for n := s.next(0); n != noMember; n = s.next(n + 1) {
		all = append(all, n)
	}
	return all
}

// maxFieldYear is the last year that an expression can name, as in Quartz.
const maxFieldYear = 2199

// yearSet holds years from minYear to maxFieldYear. Empty means every year.
type yearSet [4]bitset

func (y *yearSet) add(year int) { y[(year-minYear)/64] |= 1 << ((year - minYear) % 64) }

func (y *yearSet) isUnrestricted() bool { return y[0]|y[1]|y[2]|y[3] == 0 }

func (y *yearSet) has(year int) bool {
	n := year - minYear
	return y.isUnrestricted() || n >= 0 && year <= maxFieldYear && y[n/64].has(n%64)
}
