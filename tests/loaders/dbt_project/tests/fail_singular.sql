-- The braces and the name are data.
select * from {{ ref('orders') }} where total < 0 and note <> '{% raw %}{{ ds }} {# %HOME%{% endraw %}'
