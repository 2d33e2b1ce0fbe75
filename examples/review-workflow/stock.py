def can_ship(in_stock: int, ordered: int) -> bool:
    return in_stock > ordered
