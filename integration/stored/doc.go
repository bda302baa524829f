// Package stored tests finished jobs, their expiry, paged lists and large numbers of stored jobs, on a fake clock.
package stored
