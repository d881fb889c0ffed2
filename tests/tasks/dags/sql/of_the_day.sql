select id from orders where day = '{{ ds }}' and status = '{{ params.status }}'
