package postgres

var Packers = packers
