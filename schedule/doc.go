// Package schedule computes when ticks are due. It parses Quartz and crontab
// expressions ([Parse]) and compiles whole triggers, with their bounds and
// calendars, into a [Timetable] ([Compile]).
//
// The package reads no clock and starts no goroutine, so nodes with the same
// time-zone data compute the same ticks. These always hold:
//
//   - Ticks are whole milliseconds in the years 1970 to 9999.
//   - An expression that the dialects interpret differently is rejected.
//   - A time that daylight saving skips fires once, at the offset change, and a
//     time that it repeats fires on its first occurrence. An expression that
//     covers all 24 hours matches the current wall time instead.
//   - A [Cron] and a [Timetable] never change and are safe for concurrent use.
//   - Counting missed ticks takes time linear in days, not in ticks.
package schedule
