package apply

// Throng counts n more busy targets.
func Throng(c *Crowd, n int) { c.busy.Add(int32(n)) }
