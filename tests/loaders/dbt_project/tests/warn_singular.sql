{{ config(severity='warn') }}
select id from {{ ref('orders') }} where total < 0
