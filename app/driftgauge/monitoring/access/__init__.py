"""Keys, sign-ins, and what each allows."""
