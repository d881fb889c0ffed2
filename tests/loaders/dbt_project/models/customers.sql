{{ config(alias='Clients') }}
select * from {{ source('raw', 'customers') }}
