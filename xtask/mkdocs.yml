# `cargo xtask check site` gathers the pages, and builds them into target/site.
site_name: Probatum
docs_dir: !ENV PAGES
site_dir: !ENV SITE
validation:
  absolute_links: warn
  anchors: warn
  unrecognized_links: warn
