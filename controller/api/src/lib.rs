//! The types of the sandbar.dev API.
