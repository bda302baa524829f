package job

import "fmt"

// Pool caps the runs of all jobs that name it, across the cluster. Runs and hooks get its permits in the order in which they asked.
type Pool struct {
	// Name identifies the pool within its namespace.
	Name string `json:"name"`
	// Limit is the number of permits. If jobs disagree, the lowest holds.
	Limit int `json:"limit"`
}

func (v *validator) checkPool(pool Pool) {
	if pool == (Pool{}) {
		return
	}
	v.checkName("Pool.Name", pool.Name, MaxNameBytes)
	if pool.Limit < 1 {
		v.addError("Pool.Limit", fmt.Sprint(pool.Limit), "must be at least 1")
	}
}
