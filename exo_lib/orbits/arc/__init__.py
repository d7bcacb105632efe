"""What the amortised flow sees of a table: least-squares fits of its arc, free of units."""
