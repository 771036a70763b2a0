"""A whole Django project: django.py PORT DATABASE ROWS TOKEN_SECONDS CLIENT_SECRET REFRESH_TOKEN."""

import sys

import django
from django.conf import settings

port, database, rows, token_seconds, client_secret, refresh_token = sys.argv[1:]

settings.configure(
    SECRET_KEY="only for tests",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    USE_TZ=True,
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "oauth2_provider"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": database}},
    MIGRATION_MODULES={"auth": None, "contenttypes": None, "oauth2_provider": None},
    REST_FRAMEWORK={"DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"], "PAGE_SIZE": 20},
    OAUTH2_PROVIDER={
        "ACCESS_TOKEN_EXPIRE_SECONDS": int(token_seconds),
        "ROTATE_REFRESH_TOKEN": True,
        "PKCE_REQUIRED": True,
        "SCOPES": dict.fromkeys(["read", "write", "offline_access"], ""),
    },
)
django.setup()

# These can be imported only once Django is set up.
from django.contrib.auth.models import User
from django.core.management import call_command
from django.core.servers.basehttp import run
from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.urls import path
from django.utils import timezone
from oauth2_provider.contrib.rest_framework import OAuth2Authentication, TokenHasScope
from oauth2_provider.models import AccessToken, Application, RefreshToken
from oauth2_provider.views import AuthorizationView, TokenView
from rest_framework import generics, pagination, serializers

LARGEST_PAGE = 50


class Row(models.Model):
    id = models.IntegerField(primary_key=True)
    name = models.TextField()

    class Meta:
        app_label = "rows"


class RowSerializer(serializers.ModelSerializer):
    class Meta:
        model = Row
        fields = ["id", "name"]


class Page(pagination.PageNumberPagination):
    page_size_query_param = "page_size"
    max_page_size = LARGEST_PAGE


class Offset(pagination.LimitOffsetPagination):
    max_limit = LARGEST_PAGE


class Cursor(pagination.CursorPagination):
    ordering = "id"
    page_size_query_param = "page_size"
    max_page_size = LARGEST_PAGE


class Rows(generics.ListAPIView):
    queryset = Row.objects.order_by("id")
    serializer_class = RowSerializer


class ProtectedRows(Rows):
    authentication_classes = [OAuth2Authentication]
    permission_classes = [TokenHasScope]
    required_scopes = ["read"]


def authorize(request):
    request.user = User.objects.get()
    return AuthorizationView.as_view()(request)


urlpatterns = [
    path("page/", Rows.as_view(pagination_class=Page)),
    path("offset/", Rows.as_view(pagination_class=Offset)),
    path("cursor/", Rows.as_view(pagination_class=Cursor)),
    path("protected/", ProtectedRows.as_view(pagination_class=Page)),
    path("authorize/", authorize),
    path("token/", TokenView.as_view()),
]


def add_client(client_id, grant):
    return Application.objects.create(
        client_id=client_id,
        client_secret=client_secret,
        client_type=Application.CLIENT_CONFIDENTIAL,
        authorization_grant_type=grant,
        redirect_uris=f"http://127.0.0.1:{port}/consented/",
        skip_authorization=True,
    )


def fill_database():
    call_command("migrate", run_syncdb=True, verbosity=0)
    with connection.schema_editor() as editor:
        editor.create_model(Row)
    Row.objects.bulk_create(Row(id=n, name=f"row {n}") for n in range(1, int(rows) + 1))

    add_client("service", Application.GRANT_CLIENT_CREDENTIALS)
    # What a user's consent in a browser would have left behind.
    owner = {
        "application": add_client("delegate", Application.GRANT_AUTHORIZATION_CODE),
        "user": User.objects.create(username="user"),
    }
    expired = AccessToken.objects.create(token="expired", scope="read write", expires=timezone.now(), **owner)
    RefreshToken.objects.create(token=refresh_token, access_token=expired, **owner)


fill_database()
run("127.0.0.1", int(port), get_wsgi_application(), threading=True)
