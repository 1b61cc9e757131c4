"""What people ask about their data: requests, erasure, export and legal holds."""
