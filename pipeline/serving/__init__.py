"""Memory in the forms that readers take: profiles, context, the feed and the export."""
