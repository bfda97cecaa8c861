"""Labels that are shapes: what the formats of drawing tools are read into."""
