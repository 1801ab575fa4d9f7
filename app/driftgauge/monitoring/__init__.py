"""Use cases, as plain functions. One that takes a `Database` opens its own transactions; one that takes a
`Session` is a helper and never commits. Time is always an argument."""
