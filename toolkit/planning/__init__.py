"""What a sweep would meet and cost, found before it runs."""
