"""Labels that are mask pictures: their pixels, and the class that each value stands for."""
