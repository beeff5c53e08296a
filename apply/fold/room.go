package fold

import "slices"

// roomFor doubles a list that cannot take n more. Left to append, a long one
// would grow by quarters, and take five times its size in all.
func roomFor[E any](list []E, n int) []E {
	if len(list)+n <= cap(list) {
		return list
	}
	return slices.Grow(list, max(n, len(list)))
}
